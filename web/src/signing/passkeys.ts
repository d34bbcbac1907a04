import type { Assertion, NamedKey, PublicKey } from "../api/types";
import { me } from "../state/board";
import { fromBase64url, randomBytes, sha256, toBase64url, utf8 } from "./encoding";
import { rememberAsMadeHere } from "./fingerprints";

const ES256 = -7;
const RS256 = -257;

function descriptors(ids: string[]): PublicKeyCredentialDescriptor[] {
  return ids.map((id) => ({ type: "public-key", id: fromBase64url(id) }));
}

async function answerTo(request: Promise<Credential | null>): Promise<PublicKeyCredential> {
  const credential = await request.catch((error: DOMException) => {
    if (error.name === "InvalidStateError")
      throw new Error("This device already has one of your passkeys. Choose another device or a security key.");
    if (error.name !== "NotAllowedError") throw error;
  });
  if (credential instanceof PublicKeyCredential) return credential;
  throw new Error("No passkey answered: the prompt was closed, or this device has none that fits. Try again.");
}

export function passkeyIds(keys: NamedKey[]): string[] {
  return keys.filter(({ key }) => key.type !== "device").map(({ id }) => id);
}

export async function createPasskey(person: string, excluded: string[] = []): Promise<PublicKey> {
  const publicKey: PublicKeyCredentialCreationOptions = {
    rp: { id: me.value.data?.rp_id, name: "garth" },
    // Under an id used before, a keychain would replace the passkey that the machines trust.
    user: { id: randomBytes(16), name: person, displayName: person },
    challenge: randomBytes(32),
    pubKeyCredParams: [ES256, RS256].map((alg) => ({ type: "public-key", alg })),
    authenticatorSelection: { residentKey: "required", userVerification: "required" },
    excludeCredentials: descriptors(excluded),
  };
  const credential = await answerTo(navigator.credentials.create({ publicKey }));
  const response = credential.response as AuthenticatorAttestationResponse;
  const spki = response.getPublicKey();
  if (!spki) throw new Error("That passkey is of a kind that machines can't check. Use another device.");
  const key = { id: credential.id, alg: response.getPublicKeyAlgorithm(), spki: toBase64url(spki) };
  await rememberAsMadeHere(key);
  return key;
}

/** Asks the person to sign `text` with one of these passkeys, or with any if none is named. */
export async function assert(text: string, allowed: string[] = []): Promise<Assertion> {
  const publicKey: PublicKeyCredentialRequestOptions = {
    rpId: me.value.data?.rp_id,
    challenge: await sha256(utf8(text)),
    userVerification: "required",
    allowCredentials: descriptors(allowed),
  };
  const credential = await answerTo(navigator.credentials.get({ publicKey }));
  const response = credential.response as AuthenticatorAssertionResponse;
  return {
    cred: credential.id,
    ad: toBase64url(response.authenticatorData),
    cd: toBase64url(response.clientDataJSON),
    sig: toBase64url(response.signature),
  };
}
