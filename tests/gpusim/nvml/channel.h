/* How the exported functions reach the coprocess. server.py has the same two layouts. */
#include <stdint.h>
#include <string.h>

#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>

typedef struct {
    char call[32];
    uint64_t arguments[4];
    char text[128];
} Request;

typedef struct {
    uint64_t code;
    uint64_t count;
    char text[256];
    uint64_t values[512];
} Reply;

__attribute__((visibility("hidden"))) nvmlReturn_t exchange(Request request, const char *text, Reply *reply);

/* Declare `reply` and `v`, its values, or return the call's error. */
#define ASK_WITH_TEXT(name, text, ...) \
    Reply reply; \
    if (exchange((Request){name, {__VA_ARGS__}}, text, &reply)) return reply.code; \
    __attribute__((unused)) const uint64_t *v = reply.values
#define ASK(name, ...) ASK_WITH_TEXT(name, "", __VA_ARGS__)
#define NEED(condition) if (!(condition)) return NVML_ERROR_INVALID_ARGUMENT
#define ID(handle) ((uint64_t)(handle))

/* Whole function bodies: a call with no result, and a call whose result is one of the reply's values. */
#define DO(name, ...) { ASK(name, __VA_ARGS__); return NVML_SUCCESS; }
#define GET(out, position, name, ...) { \
    NEED(out); \
    ASK(name, __VA_ARGS__); \
    *out = (__typeof__(*out))v[position]; \
    return NVML_SUCCESS; \
}
#define GET_TEXT(out, length, name, ...) { \
    NEED(out); \
    ASK(name, __VA_ARGS__); \
    if (strlen(reply.text) >= length) return NVML_ERROR_INSUFFICIENT_SIZE; \
    strcpy(out, reply.text); \
    return NVML_SUCCESS; \
}
#define GET_PAIR(first, second, position, name, ...) { \
    NEED(first && second); \
    ASK(name, __VA_ARGS__); \
    *first = v[position]; \
    *second = v[position + 1]; \
    return NVML_SUCCESS; \
}
