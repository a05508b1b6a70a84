#include "base/os.h"
#include "command_line.h"

int main(int argc, char** argv) { return litefuse::cli::run_command_line(litefuse::os::arguments(argc, argv)); }
