"""The peer of the tiled TV-L1: the same arithmetic, with one launch for each half-step."""

from groupact.runtime.flow.solver import Level
from groupact.runtime.gpu.device import blocks
from groupact.runtime.gpu.flow import BLOCK, DeviceFlow

PLAIN_KERNELS = """
KERNEL void plain_primal(float* field, const float* duals, const float* data, int height, int width,
                         float reach, float theta) {
  const int x = grid_x(), y = grid_y(), area = height * width, at = y * width + x;
  if (x >= width || y >= height) return;
  Pixel pixel;
  pixel.load(field + at, duals + at, data + at, area);
  auto inflow = [=](const float* p) { return (x ? p[-1] : 0.f) + (y ? p[area - width] : 0.f); };
  pixel.primal(inflow(duals + at), inflow(duals + 2 * area + at), reach, theta);
  pixel.store_field(field + at, area);
}

KERNEL void plain_dual(const float* field, float* duals, const float* data, int height, int width,
                       float theta) {
  const int x = grid_x(), y = grid_y(), area = height * width, at = y * width + x;
  if (x >= width || y >= height) return;
  Pixel pixel;
  pixel.load(field + at, duals + at, data + at, area);
  const Plane u = {field, height, width}, v = {field + area, height, width};
  pixel.dual(u(y, x + 1), v(y, x + 1), u(y + 1, x), v(y + 1, x), 0.25f / theta);
  pixel.store_duals(duals + at, area);
}
"""


class PlainFlow(DeviceFlow):
    def iterate(self, level: Level) -> None:
        theta = float(self.settings.coupling)
        grid = blocks((level.width, level.height), BLOCK)
        shared = (grid, BLOCK, self.fields[0], self.duals[0], self.data, *level[:2])
        for _ in range(level.iterations):
            self.plan.add("plain_primal", *shared, self.settings.data_weight * theta, theta)
            self.plan.add("plain_dual", *shared, theta)
