#pragma once

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

// Returns the status from the enclosing function unless it is OK.
#define RETURN_IF_ERROR(expression)                             \
  do {                                                          \
    if (absl::Status failure_ = (expression); !failure_.ok()) { \
      return failure_;                                          \
    }                                                           \
  } while (false)

// Moves a StatusOr's value into `target`, which may be a declaration, or returns its status.
#define ASSIGN_OR_RETURN(target, expression) \
  TRANSCODED_ASSIGN_OR_RETURN(TRANSCODED_JOIN(result_, __LINE__), target, expression)

// NOLINTBEGIN(bugprone-macro-parentheses): a declaration cannot stand in parentheses.
#define TRANSCODED_ASSIGN_OR_RETURN(result, target, expression) \
  auto result = (expression);                                   \
  if (!result.ok()) return std::move(result).status();          \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)

#define TRANSCODED_JOIN(a, b) TRANSCODED_JOIN_TOKENS(a, b)
#define TRANSCODED_JOIN_TOKENS(a, b) a##b
