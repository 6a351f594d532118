module stats
  implicit none (type, external)
  private
  public :: mean
contains
  pure real function mean(values)
    real, intent(in) :: values(:)
    mean = sum(values) / size(values)
  end function mean
end module stats
