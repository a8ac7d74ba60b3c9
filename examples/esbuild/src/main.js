// The addon example's kernel and check, imported as any other module.
import { check } from '../../addon/src/check.js';
import gpu from '../../addon/src/softplus.cu';

check(gpu);
