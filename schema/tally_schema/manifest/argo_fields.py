"""The fields of those parts of Argo's that the structs hold as plain dicts. `shapes.py` has the notation."""


def _fields(strings: str = "", booleans: str = "", secrets: str = "", **others: str) -> dict[str, str]:
    named = (("string", strings), ("boolean", booleans), ("SecretKeySelector", secrets))
    return {name: shape for shape, names in named for name in names.split()} | others


_LOGIN = "usernameSecret passwordSecret"
_S3_BUCKET = _fields(
    "endpoint bucket region roleARN addressingStyle",
    "insecure useSDKCreds",
    "accessKeySecret secretKeySecret sessionTokenSecret caSecret",
    createBucketIfNotPresent="CreateS3BucketOptions",
    encryptionOptions="S3EncryptionOptions",
)
_GCS_BUCKET = _fields("bucket", secrets="serviceAccountKeySecret")
_AZURE_CONTAINER = _fields("endpoint container", "useSDKCreds", "accountKeySecret")

# Refused by name, so what they hold does not matter.
_OTHER_STORES = dict.fromkeys(("hdfs", "oss", "plugin"), "{any}")

_STORES = _OTHER_STORES | {
    "s3": "S3Artifact",
    "gcs": "GCSArtifact",
    "azure": "AzureArtifact",
    "artifactory": "ArtifactoryArtifact",
    "http": "HTTPArtifact",
    "git": "GitArtifact",
    "raw": "RawArtifact",
}
STORES = tuple(_STORES)
"""The fields of an artifact that say where it is."""

_ARTIFACT = _STORES | _fields(
    "name path from fromExpression globalName subPath",
    "optional recurseMode archiveLogs deleted",
    mode="integer",
    archive="ArchiveStrategy",
    artifactGC="ArtifactGC",
)
_ARTIFACT_GC = _fields("strategy serviceAccountName", podMetadata="Metadata")

_ARTIFACTS = {
    "Artifact": _ARTIFACT,
    "ArtifactLocation": _STORES | _fields(booleans="archiveLogs"),
    "ArchiveStrategy": _fields(tar="TarStrategy", zip="ZipStrategy", none="NoneStrategy"),
    "TarStrategy": _fields(compressionLevel="integer"),
    "ZipStrategy": {},
    "NoneStrategy": {},
    "ArtifactGC": _ARTIFACT_GC,
    "WorkflowLevelArtifactGC": _ARTIFACT_GC | _fields("podSpecPatch", "forceFinalizerRemoval"),
    "S3Artifact": _S3_BUCKET | _fields("key"),
    "CreateS3BucketOptions": _fields(booleans="objectLocking"),
    "S3EncryptionOptions": _fields(
        "kmsKeyId kmsEncryptionContext", "enableEncryption", "serverSideCustomerKeySecret"
    ),
    "GCSArtifact": _GCS_BUCKET | _fields("key"),
    "AzureArtifact": _AZURE_CONTAINER | _fields("blob"),
    "ArtifactoryArtifact": _fields("url", secrets=_LOGIN),
    "HTTPArtifact": _fields("url", "saveStreamViaFile", headers="[Header]", auth="HTTPAuth"),
    "Header": _fields("name value"),
    "HTTPAuth": _fields(basicAuth="BasicAuth", clientCert="ClientCertAuth", oauth2="OAuth2Auth"),
    "BasicAuth": _fields(secrets=_LOGIN),
    "ClientCertAuth": _fields(secrets="clientCertSecret clientKeySecret"),
    "OAuth2Auth": _fields(
        secrets="clientIDSecret clientSecretSecret tokenURLSecret",
        scopes="[string]",
        endpointParams="[OAuth2EndpointParam]",
    ),
    "OAuth2EndpointParam": _fields("key value"),
    "GitArtifact": _fields(
        "repo revision branch",
        "singleBranch disableSubmodules insecureIgnoreHostKey insecureSkipTLS",
        f"{_LOGIN} sshPrivateKeySecret",
        depth="integer",
        fetch="[string]",
    ),
    "RawArtifact": _fields("data"),
}

_REPOSITORIES = {
    "ArtifactRepositoryRef": _fields("configMap key"),
    "ArtifactRepository": _OTHER_STORES
    | _fields(
        booleans="archiveLogs",
        s3="S3ArtifactRepository",
        gcs="GCSArtifactRepository",
        azure="AzureArtifactRepository",
        artifactory="ArtifactoryArtifactRepository",
    ),
    "S3ArtifactRepository": _S3_BUCKET | _fields("keyFormat keyPrefix"),
    "GCSArtifactRepository": _GCS_BUCKET | _fields("keyFormat"),
    "AzureArtifactRepository": _AZURE_CONTAINER | _fields("blobNameFormat"),
    "ArtifactoryArtifactRepository": _fields("repoURL keyFormat", secrets=_LOGIN),
}

_TEMPLATES = {
    "ContainerSetTemplate": _fields(
        containers="[ContainerNode]", volumeMounts="[VolumeMount]", retryStrategy="ContainerSetRetryStrategy"
    ),
    "ContainerSetRetryStrategy": _fields("duration", retries="int-or-string"),
    "ResourceTemplate": _fields(
        "action manifest mergeStrategy successCondition failureCondition",
        "setOwnerReference",
        flags="[string]",
        manifestFrom="ManifestFrom",
    ),
    "ManifestFrom": _fields(artifact="Artifact"),
    "Data": _fields(source="DataSource", transformation="[TransformationStep]"),
    "DataSource": _fields(artifactPaths="ArtifactPaths"),
    "ArtifactPaths": _ARTIFACT,
    "TransformationStep": _fields("expression"),
    "HTTP": _fields(
        "url method body successCondition",
        "insecureSkipVerify",
        timeoutSeconds="integer",
        headers="[HTTPTemplateHeader]",
        bodyFrom="HTTPBodySource",
    ),
    "HTTPBodySource": _fields("bytes"),
    # Argo calls it HTTPHeader, a name that Kubernetes has for the header of a probe.
    "HTTPTemplateHeader": _fields("name value", valueFrom="HTTPHeaderSource"),
    "HTTPHeaderSource": _fields(secrets="secretKeyRef"),
    "Memoize": _fields("key maxAge", cache="Cache"),
    # Argo 3.x allowed a `key` here, and did nothing with it.
    "Cache": _fields(configMap="ConfigMapKeySelector"),
    "VolumeClaimGC": _fields("strategy"),
}

_BINDINGS = {
    "WorkflowEventBinding": _fields(
        "apiVersion kind", metadata="ObjectMeta", spec="WorkflowEventBindingSpec"
    ),
    "WorkflowEventBindingSpec": _fields(event="Event", submit="Submit"),
    "Event": _fields("selector"),
    "Submit": _fields(
        workflowTemplateRef="WorkflowTemplateRef", arguments="Arguments", metadata="ObjectMeta"
    ),
}

ARGO_PARTS = _ARTIFACTS | _REPOSITORIES | _TEMPLATES | _BINDINGS
