module circle
  use constants, only: pi
  implicit none (type, external)
  private
  public :: area

contains

  real function area(radius)
    real, intent(in) :: radius

    area = pi * radius**2
  end function area
end module circle
