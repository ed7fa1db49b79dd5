#include "service/events/simulator/simulator_file.h"
#include "service/tasks/task_parts.h"

json_t *task_simulate(Task *task, Error *err) {
    SimulatorOptions options;
    json_auto_t *parsed = fields_parse(&options, simulator_fields, task->spec, err);
    TRY(parsed);
    return simulate_to_file(task->output, SAMPLE_FILE_NAME, &options, nullptr, err);
}
