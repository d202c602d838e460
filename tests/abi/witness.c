/* Ops for `changed_example` that print each cleanup, map files, and can hold a read in C. */

#include <signal.h>
#include <sys/mman.h>

int entered = -1, proceed = -1; /* Pipes: a read writes to the first, then waits on the second. */

static void say(const char* event) { dprintf(STDOUT_FILENO, "%s\n", event); }
static void on_init(TF_Filesystem* self, TF_Status* status) { say("init"); }
static void on_cleanup(TF_Filesystem* self) { say("filesystem"); }
static void on_reader_cleanup(TF_RandomAccessFile* file) { say("reader"), reader_cleanup(file); }
static void on_writer_cleanup(TF_WritableFile* file) { say("writer"), writer_cleanup(file); }

static void on_close(const TF_WritableFile* file, TF_Status* status) {
  say("close");
  writer_close(file, status);
}

static int64_t held_read(const TF_RandomAccessFile* file, uint64_t offset, size_t n, char* buffer,
                         TF_Status* status) {
  char byte = 0;
  if (entered >= 0 && (write(entered, &byte, 1) < 0 || read(proceed, &byte, 1) < 0)) abort();
  return reader_read(file, offset, n, buffer, status);
}

static void interruptible_open(PATH, TF_RandomAccessFile* file, TF_Status* status) {
  new_random_access_file(self, path, file, status);
  if (getenv("INTERRUPT_OPEN")) raise(SIGINT);
}

static void new_region(PATH, TF_ReadOnlyMemoryRegion* region, TF_Status* status) {
  int descriptor = open(path, O_RDONLY);
  region->plugin_memory_region = mmap(NULL, 4, PROT_READ, MAP_PRIVATE, descriptor, 0);
  close(descriptor);
  if (getenv("INTERRUPT_OPEN")) raise(SIGINT);
}

static const void* data(const TF_ReadOnlyMemoryRegion* self) { return self->plugin_memory_region; }
static uint64_t length(const TF_ReadOnlyMemoryRegion* self) { return 4; }
static void unmap(TF_ReadOnlyMemoryRegion* self) { say("region"), munmap((void*)data(self), 4); }

__attribute__((destructor)) static void log_after_python(void) { TF_Log(TF_ERROR, "too late"); }

static void add_witness(TF_FilesystemPluginOps* ops, TF_FilesystemOps* fs) {
  TF_ReadOnlyMemoryRegionOps region_ops = {unmap, data, length};
  ops->read_only_memory_region_ops = copy(&region_ops, sizeof region_ops);
  *ops->random_access_file_ops = (TF_RandomAccessFileOps){on_reader_cleanup, held_read};
  ops->writable_file_ops->cleanup = on_writer_cleanup;
  ops->writable_file_ops->close = on_close;
  fs->new_read_only_memory_region_from_file = new_region;
  fs->new_random_access_file = interruptible_open;
  fs->init = on_init;
  fs->cleanup = on_cleanup;
}
