//! Whole projects: fpm packages, linking, running, testing and installing.
