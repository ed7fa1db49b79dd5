// The table of formats, and the choice of one for a file.
#pragma once

#include "service/events/reader.h"

extern const Format format_evt2, format_evt3, format_dat, format_aedat4, format_nmnist, format_text;
extern const Format format_npy, format_npz, format_hdf5, format_mat;
extern const Format format_evt21, format_aedat1, format_aedat2, format_aedat3, format_es,
    format_rosbag;

// What can be refused without the file: an unknown `format`, or options that it has no use for.
bool formats_check_named(const ImportOptions *options, Error *err);

// The format that the options name, or else the one that the content shows. Refuses a named format
// that the content contradicts, and options that the format has no use for.
const Format *formats_choose(Bytes head, const char *name, const ImportOptions *options,
                             Error *err);

// How sure the surest format is that the file is its own.
Match formats_match(Bytes head, const char *name);
