module units
  use, intrinsic :: iso_fortran_env, only: real64
  implicit none (type, external)
  private

  real(real64), parameter, public :: pi = acos(-1.0_real64)
end module units
