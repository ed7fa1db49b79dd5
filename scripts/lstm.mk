# What tests/reference/test_gradients.py runs. It finds the driver beside the binary.
$(BUILD)/lstm-driver: $(BUILD)/obj/tests/reference/lstm_driver.o $(LIBRARY)
	@$(LINK) -o $@ $^ -lm
