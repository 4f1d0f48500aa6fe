// The functions of the left-out libraries that can be reached. Each fails as its library would, or
// does the little that is asked of it. placeholder.py adds all the others, which call LeftOut.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

__attribute__((visibility("hidden"))) void LeftOut(const char* function) {
  fprintf(stderr, "transcoded: %s is in a library that this package leaves out\n", function);
  abort();
}

// A track in an accepted container may claim to be SVG or JPEG XL.

struct GlibError {
  uint32_t domain;
  int code;
  const char* message;
};

void* rsvg_handle_new_from_data(const void* data, size_t size, const struct GlibError** error) {
  static const struct GlibError kError = {.message = "this package cannot read SVG"};
  *error = &kError;
  return NULL;
}
void g_error_free(void* error) {}
void g_clear_error(void** error) { *error = NULL; }

void* JxlDecoderCreate(const void* allocator) { return NULL; }
void JxlDecoderDestroy(void* decoder) {}

// libcurl starts these, or asks their versions, whatever the URL.

int libssh2_init(int flags) { return 0; }
void libssh2_exit(void) {}
const char* libssh2_version(int least) { return "none"; }
int psl_check_version_number(int version) { return 0; }
unsigned ZSTD_versionNumber(void) { return 0; }

// libpq looks for a Kerberos ticket before each connection, and a server may ask for one.

enum { kGssUnavailable = 16 << 16 };

struct GssBuffer {
  size_t length;
  const char* text;
};

uint32_t gss_acquire_cred(uint32_t* minor) { return *minor = kGssUnavailable; }
uint32_t gss_import_name(uint32_t* minor) { return *minor = kGssUnavailable; }
uint32_t gss_release_buffer(void) { return 0; }
uint32_t gss_display_status(uint32_t* minor, uint32_t status, int type, const void* mechanism,
                            uint32_t* more, struct GssBuffer* message) {
  static const char kText[] = "this package has no Kerberos";
  *message = (struct GssBuffer){sizeof kText - 1, kText};
  *more = 0;
  return 0;
}

void* ldap_init(const char* host, int port) { return NULL; }

// SQLite's LIKE, upper() and lower(). Without ICU they know only ASCII, as here.

static int32_t Lower(int32_t c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; }
static int32_t Upper(int32_t c) { return c >= 'a' && c <= 'z' ? c - 'a' + 'A' : c; }

static int32_t Convert(int32_t (*change)(int32_t), uint16_t* to, int32_t room, const uint16_t* from,
                       int32_t length, int* status) {
  enum { kBufferOverflow = 15 };
  if (length > room) *status = kBufferOverflow;
  for (int32_t i = 0; i < length && i < room; ++i) to[i] = change(from[i]);
  return length;
}

// ICU's names end in its version, which placeholder.py adds by macro.
int32_t u_foldCase(int32_t c, uint32_t options) { return Lower(c); }
int32_t u_strToLower(uint16_t* to, int32_t room, const uint16_t* from, int32_t length,
                     const char* locale, int* status) {
  return Convert(Lower, to, room, from, length, status);
}
int32_t u_strToUpper(uint16_t* to, int32_t room, const uint16_t* from, int32_t length,
                     const char* locale, int* status) {
  return Convert(Upper, to, room, from, length, status);
}
