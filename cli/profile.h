#pragma once

#include <string>

#include "litefuse/diagnostics.h"

namespace litefuse::cli {

using diagnostics::HostProfile;
using diagnostics::KernelProfile;
using diagnostics::Peaks;
using diagnostics::Profile;

std::string describe(const Peaks& peaks);

// One page that needs no script and no other file.
std::string profile_page(const Profile& profile);

}  // namespace litefuse::cli
