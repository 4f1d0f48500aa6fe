#pragma once

#include <gtest/gtest.h>

#include <cstdlib>

// Ends a test that lacks a GPU or an engine. It is skipped, unless TRANSCODED_TEST_NEEDS_GPU is
// set, as it is wherever the simulated driver should have loaded.
#define END_TEST_WITHOUT_GPU(why)                                             \
  do {                                                                        \
    if (std::getenv("TRANSCODED_TEST_NEEDS_GPU") != nullptr) FAIL() << (why); \
    GTEST_SKIP() << (why);                                                    \
  } while (false)
