#pragma once

#define EVENT_LSTM_VERSION "0.2.0"
