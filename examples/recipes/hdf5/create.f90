program create
  use hdf5, only: h5f_acc_trunc_f, h5fclose_f, h5fcreate_f, h5open_f, hid_t
  implicit none (type, external)
  integer(hid_t) :: file
  integer :: status
  call h5open_f(status)
  call h5fcreate_f("build/empty.h5", h5f_acc_trunc_f, file, status)
  if (status /= 0) error stop "cannot create the file"
  call h5fclose_f(file, status)
end program create
