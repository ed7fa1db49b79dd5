#include "api/http/router.h"

const Route upload_routes[] = {{0}};
