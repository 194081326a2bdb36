# The device-tree overlays of dts/.
.PHONY: dts
OVERLAYS := $(patsubst %.dtso,$(BUILD)/%.dtbo,$(wildcard dts/*.dtso))

dts: ## install missing packages, then build the device-tree overlays into build/dts/
	@scripts/install-packages dts
	@$(MAKE) --no-print-directory $(OVERLAYS)

$(BUILD)/dts/%.dtbo: dts/%.dtso
	@mkdir -p $(@D)
	@echo "  DTC   $<"
	@dtc -I dts -O dtb -o $@ $<

quick-programs: $(OVERLAYS)
