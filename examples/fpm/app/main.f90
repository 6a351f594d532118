program main
  use stats, only: mean
  implicit none (type, external)
  print "(f3.1)", mean([1.0, 2.0, 6.0])
end program main
