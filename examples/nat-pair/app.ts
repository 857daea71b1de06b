import { App } from 'aws-cdk-lib';
import { NatPairStack } from './stack.ts';

new NatPairStack(new App(), 'understudy-nat-pair');
