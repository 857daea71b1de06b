import { App } from 'aws-cdk-lib';
import { FirstTryStack } from './stack.ts';

new FirstTryStack(new App(), 'understudy-first-try');
