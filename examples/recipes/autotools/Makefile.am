bin_PROGRAMS = area
area_SOURCES = area.f90 constants.f90
