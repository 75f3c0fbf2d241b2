#include "cli/render/html.h"

#include "cli/base/text.h"
#include "cli/render/style.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

static const char *entity_of(uint32_t letter)
{
    static const char *const entities[128] = {
        ['&'] = "&amp;", ['<'] = "&lt;", ['>'] = "&gt;", ['"'] = "&quot;", ['\''] = "&#39;",
    };
    /* XML also forbids U+FFFE and U+FFFF. */
    if ((letter < ' ' && letter != '\n' && letter != '\t') || letter == 0x7f ||
        (letter >= TEXT_REPLACEMENT && letter <= 0xffff))
        return "&#xfffd;";
    return letter < 128 ? entities[letter] : NULL;
}

void html_text(FILE *out, const char *text)
{
    text_write(out, text, entity_of);
}

void html_element(FILE *out, const char *tag, const char *class, const char *text)
{
    fprintf(out, class ? "<%s class=\"%s\">" : "<%s>", tag, class);
    html_text(out, text);
    fprintf(out, "</%s>\n", tag);
}

void html_take_element(FILE *out, const char *tag, const char *class, char *text)
{
    if (text)
        html_element(out, tag, class, text);
    free(text);
}

void html_begin_with_script(FILE *out, const char *title, const char *script)
{
    /* No text on the page can know it, so no other script could run even if one got in. */
    uint64_t nonce = 0;
    if (script)
        getentropy(&nonce, sizeof nonce);
    fputs("<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
          "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
          "<meta http-equiv=\"Content-Security-Policy\" "
          "content=\"default-src 'none'; style-src 'unsafe-inline'",
          out);
    if (script)
        fprintf(out, "; script-src 'nonce-%016" PRIx64 "'", nonce);
    fputs("\">\n<title>", out);
    html_text(out, title);
    fprintf(out, "</title>\n<style>\n%s</style>\n", style_sheet);
    if (script)
        fprintf(out, "<script type=\"module\" nonce=\"%016" PRIx64 "\">\n%s</script>\n", nonce,
                script);
    fputs("</head>\n<body>\n", out);
}

void html_begin(FILE *out, const char *title)
{
    html_begin_with_script(out, title, NULL);
}

void html_end(FILE *out)
{
    fputs("</body>\n</html>\n", out);
}
