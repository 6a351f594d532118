program version
  use netcdf, only: nf90_inq_libvers
  implicit none (type, external)
  print "(a)", trim(nf90_inq_libvers())
end program version
