import { NestedStack } from 'aws-cdk-lib';
import { DOCUMENT_USE_RESOURCE } from '../aws/setup/resources.ts';
import { setupResource } from './functions.ts';
import { documentStacks, stackKeyOf } from './limits.ts';
import type { DocumentContent, Member } from './member.ts';
import { commandDocument, type Site } from './site.ts';
import type { Placed } from './statements.ts';

/**
 * One document for each content, named after it. A group's name is a parameter of every command and the guard
 * keeps each group's epochs apart, so groups can share one.
 */
export class SharedDocuments {
  readonly #controllerName: string;
  readonly #stacks = new Map<string, NestedStack>();

  constructor({ controller, surroundings, setup }: Site, members: Member[]) {
    this.#controllerName = surroundings.controllerName;
    for (const [key, own] of documentStacks(members)) {
      const stack = new NestedStack(controller, `Documents${key}`, { suppressTemplateIndentation: true });
      for (const one of own) {
        const { ref } = commandDocument(stack, one.hash, this.#nameOf(one), one);
        setupResource(stack, `Use${one.hash}`, setup, DOCUMENT_USE_RESOURCE, { Document: ref });
      }
      this.#stacks.set(key, stack);
    }
  }

  place(member: Member): Placed {
    const { document, followerDocument } = member;
    return {
      member,
      document: document && this.#nameOf(document),
      followerDocument: followerDocument && this.#nameOf(followerDocument),
    };
  }

  stacksOf(members: Member[]): Set<NestedStack> {
    const documents = members.flatMap((member) => member.documents);
    return new Set(documents.flatMap((one) => this.#stacks.get(stackKeyOf(one)) ?? []));
  }

  #nameOf({ hash }: DocumentContent): string {
    return `understudy-${this.#controllerName}.${hash}`;
  }
}
