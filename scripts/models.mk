# Trains the built-in models. Their weights are committed, and the ordinary build never trains.

SCENES = $(BUILD)/scenes

# One scene a line: from small sensors and hot pixels, whose windows hold long sequences, to large
# sensors, where nearly every pixel fires once.
define PAPER_V1_SCENES
--width 34 --height 34 --shapes 2 --speed 150 --noise-hz 1
--width 120 --height 100 --shapes 3 --speed 200 --background-speed 100 --noise-hz 2
--width 128 --height 128 --shapes 2 --speed 600 --threshold 0.12 --hot-pixels 4
--width 128 --height 128 --shapes 5 --speed 100 --refractory-us 2000 --noise-hz 3
--width 240 --height 180 --shapes 1 --speed 2000 --threshold 0.08
--width 240 --height 180 --shapes 4 --background-speed 40 --hot-pixels 10
--width 304 --height 240 --shapes 3 --speed 150 --threshold 0.15 --noise-hz 0.1
--width 346 --height 260
--width 346 --height 260 --shapes 2 --speed 60 --noise-hz 5 --hot-pixels 20
--width 640 --height 480 --shapes 2 --speed 1000 --threshold 0.1
--width 1280 --height 720 --shapes 4 --background-speed 200 --threshold 0.3
endef
export PAPER_V1_SCENES

# Small sensors, from nearly empty and noisy windows to dense ones.
define RICH_V1_SCENES
--width 34 --height 34 --shapes 2 --speed 150 --noise-hz 1
--width 64 --height 48 --shapes 2 --speed 60 --background-speed 20 --noise-hz 2
--width 64 --height 64 --shapes 3 --speed 300 --threshold 0.12 --noise-hz 5
--width 120 --height 100 --shapes 3 --speed 200 --background-speed 100 --noise-hz 2
--width 120 --height 100 --shapes 4 --speed 20 --noise-hz 1
--width 120 --height 100 --shapes 2 --speed 50 --background-speed 10 --threshold 0.3 --noise-hz 3
--width 128 --height 128 --shapes 2 --speed 600 --threshold 0.12 --hot-pixels 4
--width 128 --height 128 --shapes 5 --speed 100 --refractory-us 2000 --noise-hz 3
--width 240 --height 180 --shapes 4 --background-speed 40 --hot-pixels 10
--width 346 --height 260
endef
export RICH_V1_SCENES

.PHONY: paper-v1 rich-v1

# Arguments: the variable that lists the scenes, and the preset. Each is a default run; a much longer
# one has a lower loss, but is too sensitive to float32 rounding. It runs inside the scenes' folder,
# so that the spec stored in the model holds bare file names.
define train_builtin
@rm -rf $(SCENES) && mkdir -p $(SCENES)
@set -e; cd $(SCENES); seed=0; echo "$$$(1)" | while read -r flags; do \
    seed=$$((seed + 1)); \
    $(abspath $(BINARY)) simulate $$flags --events 500000 --seed $$seed \
        -o $$(printf scene-%02d.raw $$seed) >/dev/null; \
done
cd $(SCENES) && $(abspath $(BINARY)) train scene-*.raw --name $@ --preset $(2) \
    -o $(abspath models/$@.h5)
@rm -rf $(SCENES)
endef

paper-v1: $(BINARY) ## train models/paper-v1.h5 again, on simulated scenes
	$(call train_builtin,PAPER_V1_SCENES,paper)

rich-v1: $(BINARY) ## train models/rich-v1.h5 again, on simulated scenes
	$(call train_builtin,RICH_V1_SCENES,rich)
