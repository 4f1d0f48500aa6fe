transcoded_library(transcoded_jpeg SOURCES cuda_jpeg_encoder.cc file_writer.cc huffman_code.cc
  PUBLIC transcoded_nvidia)
