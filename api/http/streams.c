#include "api/http/router.h"

const Route stream_routes[] = {{0}};
