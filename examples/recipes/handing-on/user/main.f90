program main
  use median, only: middle
  implicit none (type, external)
  print "(i0)", middle(9, 1, 4)
end program main
