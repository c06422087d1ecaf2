// Kompute operations on plain buffers. Its own take only tensors.
#pragma once

#include <kompute/operations/OpBase.hpp>

namespace tilegemm::vulkan {

using Operation = std::shared_ptr<kp::OpBase>;

template <class Record>
Operation make_operation(Record record) {
  struct Recorded : kp::OpBase {
    explicit Recorded(Record record) : commands(std::move(record)) {}
    void record(const vk::CommandBuffer& buffer) override { commands(buffer); }
    void preEval(const vk::CommandBuffer& /*buffer*/) override {}
    void postEval(const vk::CommandBuffer& /*buffer*/) override {}
    Record commands;
  };
  return std::make_shared<Recorded>(std::move(record));
}

// Makes every earlier write visible to the given kinds of access.
inline Operation barrier(vk::PipelineStageFlags stages, vk::AccessFlags access) {
  return make_operation([=](vk::CommandBuffer buffer) {
    using enum vk::PipelineStageFlagBits;
    const vk::MemoryBarrier writes(
        vk::AccessFlagBits::eShaderWrite | vk::AccessFlagBits::eTransferWrite, access);
    buffer.pipelineBarrier(eComputeShader | eTransfer, stages, {}, writes, {}, {});
  });
}

inline Operation copy_bytes(vk::Buffer from, vk::Buffer to, vk::BufferCopy range) {
  return make_operation([=](vk::CommandBuffer buffer) { buffer.copyBuffer(from, to, range); });
}

}  // namespace tilegemm::vulkan
