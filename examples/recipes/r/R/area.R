area <- function(radius) .Fortran("area", as.double(radius), result = 0)$result
