module shapes
  use, intrinsic :: iso_fortran_env, only: real64
  use units, only: pi
  implicit none (type, external)
  private
  public :: circle

contains

  pure real(real64) function circle(radius)
    real(real64), intent(in) :: radius

    circle = pi * radius**2
  end function circle
end module shapes
