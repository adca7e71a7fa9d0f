// Stands in for an engine's own file system. This one reads local files.

#pragma once

#include <pagehop.h>

PagehopFileSystem local_file_system();
