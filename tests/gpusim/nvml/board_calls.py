"""Answers to board.c."""

from __future__ import annotations

from gpusim import board
from gpusim.nvml.device_calls import Values, minor_of
from gpusim.nvml.health_calls import HealthCalls

UNKNOWN_ARCHITECTURE = 0xFFFFFFFF
NVIDIA_BRAND = 14


class BoardCalls(HealthCalls):
    def driver_branch(self) -> Values:
        return [f"r{self.driver.branch}_00"]

    def model(self, device: int) -> Values:
        """The architecture, the brand, whether it drives a display, and its part number."""
        kind = self.driver.gpu(minor_of(device)).type
        return [board.ARCHITECTURES.get(kind.architecture, UNKNOWN_ARCHITECTURE), NVIDIA_BRAND, 0, board.PART_NUMBER]

    def serial(self, device: int) -> Values:
        return [str(self.driver.gpu(minor_of(device)).board_serial)]

    def vbios(self, device: int) -> Values:
        self.driver.gpu(minor_of(device))
        return [board.VBIOS_VERSION]

    def inforom(self, device: int) -> Values:
        self.driver.gpu(minor_of(device))
        return [board.INFOROM_VERSION]

    def firmware(self, device: int) -> Values:
        return [board.firmware_version(self.driver, minor_of(device))]

    def bar1(self, device: int) -> Values:
        return [mib << 20 for mib in board.bar1_mib(self.driver, minor_of(device))]

    def default_ecc(self, device: int) -> Values:
        self.driver.ecc_mode(minor_of(device))
        return [True]

    def sensors(self, device: int) -> Values:
        return [board.CELSIUS, board.power_draw_mw(self.driver.gpu(minor_of(device)))]

    def temperature_limit(self, device: int, which: int) -> Values:
        return [board.temperature_limit(self.driver, minor_of(device), which)]

    def memory_clocks(self, device: int) -> Values:
        return [*self.driver.supported_clocks(minor_of(device))]

    def graphics_clocks(self, device: int, memory: int) -> Values:
        return [*self.driver.supported_graphics_clocks(minor_of(device), memory)]
