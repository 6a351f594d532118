//! The real ifx. Its offloaded code runs on the CPU, as an OpenCL device.

mod host;
mod offload;
mod shortcuts;

use super::{doors::*, *};

pub const OFFLOAD: &str = "-fiopenmp -fopenmp-targets=spir64";
/// Without these a program runs its target regions on the host.
pub const ON_DEVICE: &str =
    "OMP_TARGET_OFFLOAD=mandatory LIBOMPTARGET_PLUGIN=opencl LIBOMPTARGET_DEVICETYPE=cpu";

/// What a program prints whose target regions are really offloaded.
#[track_caller]
pub fn on_device(space: &Space, program: &str) -> String {
    space.output(&format!("{ON_DEVICE} timeout 60 {program}"))
}
