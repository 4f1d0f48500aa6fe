transcoded_test(client_test SOURCES values_test.cc text_test.cc
                LIBRARIES transcoded_cli transcoded_client_libraries)
