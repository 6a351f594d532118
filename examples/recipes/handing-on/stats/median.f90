module median
  implicit none (type, external)
  private
  public :: middle
contains
  pure integer function middle(a, b, c)
    integer, intent(in) :: a, b, c
    middle = max(min(a, b), min(max(a, b), c))
  end function middle
end module median
