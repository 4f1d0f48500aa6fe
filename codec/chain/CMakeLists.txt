# A picture's path, from the decoder through the filters to the encoders.
transcoded_library(transcoded_chain
  SOURCES conversions.cc cuda_encoders.cc deinterlacer.cc field_weaver.cc frame_selector.cc
          hardware_decoder.cc packet_ledger.cc picture_chain.cc rendition.cc rendition_scorer.cc
          shot_marker.cc stage_factory.cc
  PUBLIC transcoded_graphics transcoded_h264 transcoded_jpeg transcoded_nvidia transcoded_score
         transcoded_shots transcoded_software)
