program area
  use, intrinsic :: iso_fortran_env, only: real64
  use shapes, only: circle
  implicit none (type, external)

  print "(f0.4)", circle(2.0_real64)
end program area
