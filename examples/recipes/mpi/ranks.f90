program ranks
  use mpi_f08, only: mpi_comm_rank, mpi_comm_world, mpi_finalize, mpi_init
  implicit none (type, external)
  integer :: rank
  call mpi_init()
  call mpi_comm_rank(mpi_comm_world, rank)
  print "(a, i0)", "rank ", rank
  call mpi_finalize()
end program ranks
