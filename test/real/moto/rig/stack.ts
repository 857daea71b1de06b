/**
 * Gap: moto's CloudFormation runs custom resources only in Docker. This takes its place: it deploys a synthesized
 * template to moto, and runs the template's functions from its own assets, with its own settings.
 */
import { randomUUID } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { json } from 'node:stream/consumers';
import { isDeepStrictEqual } from 'node:util';
import { onTestFailed, onTestFinished } from 'vitest';
import { stringify } from 'yaml';
import { LocalFunction } from '../../../../lib/local/lambda/function.ts';
import { synthesize } from '../../synthesize.ts';
import { OWN_URL } from './moto.ts';
import { RESOURCES } from './resources.ts';

const PSEUDO_PARAMETERS = {
  'AWS::Partition': 'aws',
  'AWS::Region': 'us-east-1',
  'AWS::AccountId': '123456789012',
  'AWS::URLSuffix': 'amazonaws.com',
};

export class Stack {
  #moto;
  #assembly;
  /** By logical id, in the order of their creation. */
  #resources = new Map();
  /** By name. */
  #functions = new Map();
  /** By request id. */
  #answers = new Map();

  static async create(moto) {
    const stack = new Stack();
    stack.#moto = moto;
    await moto.serve((request, response) => stack.#answer(request, response));
    onTestFinished(() => stack.#functions.forEach((one) => one.close()));
    onTestFailed(() =>
      stack.#functions.forEach(({ name, logs }) => console.error([name, ...logs.list()].join('\n'))),
    );
    return stack;
  }

  /** Takes an understudy.yaml, as a path or an object. Rejects with the reason that a custom resource gave. */
  async deploy(config) {
    let file = config;
    if (typeof config !== 'string') {
      file = join(this.#moto.directory, 'understudy.yaml');
      writeFileSync(file, stringify(config));
    }
    const [template] = await synthesize(file, join(this.#moto.directory, randomUUID()));
    this.#assembly = dirname(template);
    const { Resources } = JSON.parse(readFileSync(template, 'utf8'));
    for (const logicalId of orderOf(Resources)) {
      const { Type: type, Properties = {} } = Resources[logicalId];
      await this.#put(logicalId, type, this.#resolve(Properties));
    }
    await this.#delete((logicalId) => !(logicalId in Resources));
  }

  /** Deletes the custom resources, and leaves the rest to be looked at. Also undoes a first deploy that failed. */
  destroy() {
    return this.#delete(() => true);
  }

  ofType(type) {
    return [...this.#resources.values()].filter((resource) => resource.type === type);
  }

  /** Gap: moto keeps schedules, and fires none. */
  startSchedules() {
    const targets = this.ofType('AWS::Scheduler::Schedule').map(({ properties }) => properties.Target.Arn);
    const fire = () => targets.forEach((target) => void this.#functions.get(target).invoke({}));
    const timer = setInterval(fire, 60_000);
    onTestFinished(() => clearInterval(timer));
    fire();
  }

  async #put(logicalId, type, properties) {
    const old = this.#resources.get(logicalId);
    if (isDeepStrictEqual(old?.properties, properties)) return;
    const resource = { logicalId, type, properties, attributes: { Ref: logicalId } };
    this.#resources.set(logicalId, resource);
    if (type.startsWith('Custom::')) {
      const update = old && {
        PhysicalResourceId: old.attributes.Ref,
        OldResourceProperties: asText(old.properties),
      };
      await this.#request(old ? 'Update' : 'Create', resource, update);
    } else if (type === 'AWS::Lambda::Function') {
      resource.attributes = this.#addFunction(logicalId, properties);
    } else if (type in RESOURCES) {
      if (old) throw new Error(`${logicalId} has changed, and this rig cannot update an ${type}.`);
      resource.attributes = await RESOURCES[type](this.#moto, properties, logicalId);
    }
  }

  async #delete(isGone) {
    for (const [logicalId, resource] of [...this.#resources].toReversed()) {
      if (!isGone(logicalId) || !resource.type.startsWith('Custom::')) continue;
      await this.#request('Delete', resource, { PhysicalResourceId: resource.attributes.Ref });
      this.#resources.delete(logicalId);
    }
  }

  #addFunction(logicalId, { FunctionName: name = logicalId, Code, Environment, Timeout }) {
    const { env, owner, namespace } = this.#moto;
    this.#functions.get(name)?.close();
    const definition = {
      name,
      bundle: join(this.#assembly, `asset.${Code.S3Key.replace('.zip', '')}`, 'index.cjs'),
      env: Environment.Variables,
      timeoutMs: Timeout * 1000,
      owner,
      enclosure: { enter: () => namespace.enter, env },
    };
    this.#functions.set(name, new LocalFunction(definition));
    return { Ref: name, Arn: name };
  }

  async #request(RequestType, resource, more) {
    const { logicalId, type, properties } = resource;
    const RequestId = randomUUID();
    const outcome = await this.#functions.get(properties.ServiceToken).invoke({
      RequestType,
      RequestId,
      StackId: 'stack',
      LogicalResourceId: logicalId,
      ResourceType: type,
      ResourceProperties: asText(properties),
      ServiceToken: properties.ServiceToken,
      ResponseURL: `${OWN_URL}/answers`,
      ...more,
    });
    const answer = this.#answers.get(RequestId);
    if (!answer) throw new Error(`${logicalId} gave no answer: ${JSON.stringify(outcome)}`);
    resource.attributes = { Ref: answer.PhysicalResourceId, ...answer.Data };
    if (answer.Status !== 'SUCCESS') throw new Error(`${RequestType} of ${logicalId}: ${answer.Reason}`);
  }

  /** Serves CloudFormation's ResponseURL, and Lambda's Invoke. */
  async #answer(request, response) {
    const body = await json(request);
    if (request.url === '/answers') {
      this.#answers.set(body.RequestId, body);
      return response.end();
    }
    const [, name] = /\/functions\/(.+)\/invocations/.exec(request.url);
    const { result, error } = await this.#functions.get(name).invoke(body);
    if (error) response.setHeader('X-Amz-Function-Error', 'Unhandled');
    return response.end(JSON.stringify(error ?? result));
  }

  #resolve(properties) {
    const attribute = (logicalId, name) => {
      if (logicalId in PSEUDO_PARAMETERS) return PSEUDO_PARAMETERS[logicalId];
      const { type, attributes } = this.#resources.get(logicalId);
      if (name in attributes) return attributes[name];
      if (type.startsWith('Custom::')) throw new Error(`${logicalId} did not answer with ${name}.`);
      return `${logicalId}.${name}`;
    };
    return JSON.parse(JSON.stringify(properties), (_, value) => {
      if (value?.Ref) return attribute(value.Ref, 'Ref');
      if (value?.['Fn::GetAtt']) return attribute(...value['Fn::GetAtt']);
      if (value?.['Fn::Join']) return value['Fn::Join'][1].join(value['Fn::Join'][0]);
      if (value?.['Fn::Split']) return value['Fn::Split'][1].split(value['Fn::Split'][0]);
      return value;
    });
  }
}

/** CloudFormation gives a custom resource its numbers and booleans as strings. */
function asText(properties) {
  return JSON.parse(JSON.stringify(properties), (_, value) =>
    typeof value === 'object' ? value : `${value}`,
  );
}

/** Each after those that it refers to or depends on. */
function orderOf(resources) {
  const ordered = new Set();
  function add(logicalId) {
    if (ordered.has(logicalId) || !(logicalId in resources)) return;
    const { Properties = {}, DependsOn = [] } = resources[logicalId];
    const references = JSON.stringify(Properties).matchAll(/"(?:Ref":|Fn::GetAtt":\[)"(\w+)"/g);
    [...DependsOn, ...Array.from(references, ([, other]) => other)].forEach(add);
    ordered.add(logicalId);
  }
  Object.keys(resources).forEach(add);
  return ordered;
}
