/* The stylesheet of every page. */
#pragma once

extern const char style_sheet[];
