import { createRequire } from 'node:module';
import { check } from './src/check.js';

check(createRequire(import.meta.url)('./build/release/softplus.node'));
