/* The shim's lines on stderr, each written whole and starting with "bsguard: ". A line for
 * which stderr has no room is dropped, so that the host is never held up for long. */
#pragma once

#include "common/settings.h"

extern enum log_level log_level;

#define LOG_FORMAT __attribute__((format(printf, 1, 2)))

LOG_FORMAT void log_always(const char *format, ...);
LOG_FORMAT void log_warn(const char *format, ...);

#define log_is_quiet() (log_level == LOG_QUIET)
#define log_summary(...) (log_is_quiet() ? (void)0 : log_always(__VA_ARGS__))
#define log_debug(...) (log_level == LOG_DEBUG ? log_always(__VA_ARGS__) : (void)0)
