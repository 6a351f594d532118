module constants
  implicit none (type, external)
  private
  real, parameter, public :: pi = acos(-1.0)
end module constants
