# The output file is checked before the workload runs, and replaced only by a whole recording.

"The file to write, as an absolute path because the workload may change directory."
function writable_path(given::AbstractString)::String
    isempty(given) && throw(ArgumentError("the path of the recording is empty"))
    path = abspath(given)
    try
        if ispath(path)
            # Renaming onto a device such as /dev/null would replace the device.
            isfile(path) || refuse_path(path, "it is not a regular file")
            path = realpath(path) # write through a symbolic link
            close(open(path, "a"))
        end
        isdir(dirname(path)) || refuse_path(path, "its directory does not exist")
        close(open(scratch_path(path), "w"))
        rm(scratch_path(path))
    catch problem
        problem isa SystemError && refuse_path(path, Libc.strerror(problem.errnum))
        problem isa Base.IOError && refuse_path(path, problem.msg)
        rethrow()
    end
    return path
end

function refuse_path(path::String, reason::String)::Union{}
    throw(ArgumentError("cannot write the recording to $(repr(path)): $reason"))
end

"A file in the same directory, since a rename is atomic only within one file system."
scratch_path(path::String)::String = "$path.$(getpid()).tmp"

function replace_file(write_content::Function, path::String)::Nothing
    scratch = scratch_path(path)
    try
        open(write_content, scratch, "w")
        Base.Filesystem.rename(scratch, path) # `mv` would delete the old file first
    finally
        rm(scratch; force=true)
    end
    return nothing
end
