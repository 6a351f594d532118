//! The bytes that ifx leaves to chance, so that no two of its compiles agree on them.

/// Where the header of a module file has the time, and fortmod puts its checksum.
const TIME: std::ops::Range<usize> = 0x30..0x38;

pub fn without_time(mut module_file: Vec<u8>) -> Vec<u8> {
    module_file[TIME].fill(0);
    module_file
}

/// The object of a preprocessed source has the name of fpp's temporary file, `ifxXXXXXX.i*`, and
/// its kernels have that file's inode, `__omp_offloading_DEVICE_INODE_`.
pub fn without_temporary_file(mut object: Vec<u8>) -> Vec<u8> {
    const KERNEL: &[u8] = b"__omp_offloading_";
    let name_at = |rest: &[u8]| rest.starts_with(b"ifx") && rest.get(9..11) == Some(b".i");
    if !(0..object.len()).any(|at| name_at(&object[at..])) {
        return object;
    }
    for at in 0..object.len() {
        let rest = &mut object[at..];
        if name_at(rest) {
            rest[3..9].fill(b'X');
        } else if rest.starts_with(KERNEL)
            && let Some(inode) = rest[KERNEL.len()..].split_mut(|byte| *byte == b'_').nth(1)
            && inode.iter().all(u8::is_ascii_hexdigit)
        {
            inode.fill(b'0');
        }
    }
    object
}
