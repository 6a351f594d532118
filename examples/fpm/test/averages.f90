program averages
  use stats, only: mean
  implicit none (type, external)
  if (abs(mean([2.0, 4.0]) - 3.0) > 1e-6) error stop "wrong mean"
end program averages
