! R calls an external procedure by its name.
! allow(procedure-not-in-module)
subroutine area(radius, result)
  use, intrinsic :: iso_fortran_env, only: real64
  use constants, only: pi
  implicit none (type, external)
  real(real64), intent(in) :: radius
  real(real64), intent(out) :: result

  result = pi * radius**2
end subroutine area
