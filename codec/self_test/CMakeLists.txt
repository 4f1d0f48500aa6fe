# What a card must do rightly to be trusted with it.
transcoded_library(transcoded_self_test
  SOURCES cuda_encoder_check.cc encoder_check.cc nvdec_check.cc nvenc_benchmark.cc nvenc_check.cc
          pattern.cc self_test.cc test_stream.cc
  PUBLIC transcoded_chain)
