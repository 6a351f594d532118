program area
  use constants, only: pi
  implicit none (type, external)
  print "(f5.2)", pi * 2**2
end program area
