const CPP =
  `algorithm any array atomic barrier bit bitset charconv chrono codecvt compare complex concepts condition_variable
  deque exception filesystem format forward_list fstream functional future initializer_list iomanip ios iosfwd iostream
  istream iterator latch limits list locale map memory memory_resource mutex new numbers numeric optional ostream queue
  random ranges ratio regex scoped_allocator semaphore set shared_mutex source_location span sstream stack stdexcept
  streambuf string string_view system_error thread tuple type_traits typeindex typeinfo unordered_map unordered_set
  utility valarray variant vector version`.split(/\s+/);
const C =
  'assert ctype errno fenv float inttypes limits locale math setjmp signal stdarg stddef stdint stdio stdlib string time wchar wctype'.split(
    ' ',
  );
const POSIX = 'fcntl pthread stdbool strings sys/stat sys/time sys/types unistd'.split(' ');

const STANDARD = new Set([...CPP, ...C.map((name) => `c${name}`), ...[...C, ...POSIX].map((name) => `${name}.h`)]);
const SDK =
  /^(?:hip|rocprim|hipcub|rocblas|hipblas|rocrand|hiprand|thrust|cub|cuda)\/[\w./-]+$|^(?:cuda|cuda_runtime|cuda_runtime_api|cuda_fp16|cuda_bf16|cuComplex|cooperative_groups|device_launch_parameters|mma)\.h$/;

export function isStandardHeader(name: string): boolean {
  return STANDARD.has(name);
}

/** Only these may be precompiled. A header that keeps device variables in certain ways is miscompiled if it is. */
export function isKnownHeader(name: string): boolean {
  return isStandardHeader(name) || SDK.test(name);
}
