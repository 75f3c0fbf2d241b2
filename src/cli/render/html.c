#include "cli/render/html.h"

#include "cli/base/text.h"
#include "cli/render/style.h"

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

void html_begin(FILE *out, const char *title)
{
    fputs("<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
          "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
          "<meta http-equiv=\"Content-Security-Policy\" "
          "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n<title>",
          out);
    html_text(out, title);
    fprintf(out, "</title>\n<style>\n%s</style>\n</head>\n<body>\n", style_sheet);
}

void html_end(FILE *out)
{
    fputs("</body>\n</html>\n", out);
}
