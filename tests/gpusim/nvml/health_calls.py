"""Answers to health.c."""

from __future__ import annotations

from gpusim import errors, health
from gpusim.errors import DeviceError
from gpusim.nvml.device_calls import Values, as_switch, minor_of
from gpusim.nvml.mig_calls import MigCalls


class HealthCalls(MigCalls):
    def pcie_link(self, device: int) -> Values:
        return [*health.pcie_link(self.driver, minor_of(device))]

    def nvlink(self, device: int, link: int) -> Values:
        links = health.nvlinks(self.driver, minor_of(device))
        if link >= len(links):
            raise DeviceError(errors.NOT_SUPPORTED if link < 18 else errors.INVALID_ARGUMENT)
        return [links[link]]

    def slowdowns(self, device: int, by_new_name: int) -> Values:
        if by_new_name and self.driver.branch < 535:
            raise DeviceError(errors.FUNCTION_NOT_FOUND)  # what the binding makes of a missing symbol
        return [health.slowdowns(self.driver, minor_of(device))]

    def ecc_errors(self, device: int, uncorrected: int, aggregate: int) -> Values:
        counts = health.ecc_errors(self.driver, minor_of(device), as_switch(uncorrected), as_switch(aggregate))
        return [sum(counts)]

    def retired_pages(self, device: int) -> Values:
        return [*health.retired_pages(self.driver, minor_of(device))]

    def remapped_rows(self, device: int) -> Values:
        return [*health.remapped_rows(self.driver, minor_of(device))]

    def spare_rows(self, device: int) -> Values:
        return [*health.spare_rows(self.driver, minor_of(device))]

    def repair_flags(self, device: int) -> Values:
        return [*health.repair_flags(self.driver, minor_of(device)).values()]

    def validate_inforom(self, device: int) -> None:
        if self.driver.gpu(minor_of(device)).inforom_corrupt:
            raise DeviceError(errors.CORRUPTED_INFOROM)

    def fabric(self, device: int) -> Values:
        return [self.driver.fabric_state(minor_of(device)), *health.fabric_health(self.driver, minor_of(device))]

    def recovery_action(self, device: int) -> Values:
        return [health.recovery_action(self.driver, minor_of(device))]

    def sram_threshold(self, device: int) -> Values:
        return [health.sram_threshold_exceeded(self.driver, minor_of(device))]

    def license(self, device: int) -> Values:
        licensed = self.driver.gpu(minor_of(device)).licensed
        return [licensed is not None, bool(licensed)]
