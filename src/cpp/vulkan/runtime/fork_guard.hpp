// A driver's threads and handles do not survive fork(), so a child must leave them alone.
#pragma once

namespace tilegemm::vulkan {

inline bool inherited_by_fork = false;

// To be called before the driver is first touched.
void watch_for_fork();

void refuse_after_fork();

}  // namespace tilegemm::vulkan
