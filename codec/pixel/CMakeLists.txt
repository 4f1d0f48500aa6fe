# The per-pixel headers here are compiled twice: into CUDA kernels, and for the host.
transcoded_library(transcoded_pixel SOURCES color_tables.cc resample_filter.cc PUBLIC transcoded_plan)
